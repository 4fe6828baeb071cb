from kernelvet.cli import main

main(prog_name="kernelvet")
