"""How soon kernelvet finds each planted fault, beside a test written by hand."""
