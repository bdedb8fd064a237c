"""Small parts that screens and tabs are made of."""
