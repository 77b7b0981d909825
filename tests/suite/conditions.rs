//! Faults of a GPU's memory, modes, power and board.
