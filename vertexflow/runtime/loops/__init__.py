"""The inner loops of a superstep. They are compiled together with the program, or interpreted with it.

Vertices run in a *sweep* over every slot or, when few have work, from a *queue*. Their broadcasts are then
either left in the outbox for each receiver to *pull* along its row, or *pushed* down the sender's column
into the receivers' inboxes. Counts alone make both choices, so a run is repeatable to the bit.
"""
