"""Models with actions, without a step limit. Where the rows oppose the controller, an end is the value of a game."""
