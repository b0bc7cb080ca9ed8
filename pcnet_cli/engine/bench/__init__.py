"""Times the kernels beside other libraries."""
