from minigrad._stand_ins import stand_in

stand_in(__name__)
