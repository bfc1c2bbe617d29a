"""Runs on Dask: cut the work into parts by place, do each, and gather them."""
