"""Opening each kind of input, and composing inputs. `opening.py` lists the kinds."""
