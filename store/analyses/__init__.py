"""Results that are computed from the documents and stored beside them."""
