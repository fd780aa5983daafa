"""Reruns the experiments of the GUS paper (Zhou, 2019), and those that go past it."""
