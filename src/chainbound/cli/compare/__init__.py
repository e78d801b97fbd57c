"""`chainbound compare`: strategies in a study."""
