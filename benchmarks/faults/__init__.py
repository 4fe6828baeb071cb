"""How soon kernelvet finds each planted fault, beside a plain Hypothesis test."""
