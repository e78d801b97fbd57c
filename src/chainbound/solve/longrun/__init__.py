"""The long run: the gain of each set that the chain can stay in, and then where it is best to stay."""
