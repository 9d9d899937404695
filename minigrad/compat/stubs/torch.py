from minigrad.compat.stubs import stand_in

stand_in(__name__)
