"""Profile likelihood intervals: the range of one number over the matrices that the counts do not reject."""
