"""The OpenAPI document.

Routes reply with plain dictionaries, for speed, so their shapes are declared here. None of this is
imported until the document is asked for. tests/api/test_reference.py calls every route, and holds
each reply to its shape.
"""
