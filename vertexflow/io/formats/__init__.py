"""A reader for each file format other than the plain table. `stream.FORMATS` lists them."""
