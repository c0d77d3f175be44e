"""Opening each kind of output, with every guard on it. `opening.py` lists the kinds."""
