"""Recurrent graph cells. Only `catalogue` can be imported without torch."""
