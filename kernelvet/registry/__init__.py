"""Which kernels serve each op, place and dtype, and whether that table is sound."""
