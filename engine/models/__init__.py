"""Backbones behind one factory: each is features, then one linear head."""
