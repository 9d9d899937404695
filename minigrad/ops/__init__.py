"""Every op, forward beside backward, with the function that checks its arguments."""
