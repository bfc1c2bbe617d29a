"""Align on Dask: cut a layer into parts by place, align each, and gather them."""
