"""The methods themselves: points and labels in, a plan out."""
