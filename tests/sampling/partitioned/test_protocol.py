"""Which samplers run over partitions."""

from steelyard._sampling.partitioned.protocol import ADVERTISED, runs_over_partitions
from steelyard.over_sampling import SMOTE
from tests.tables import SAMPLERS, make


def test_the_refusal_lists_the_samplers_that_declare_it():
    declared = {name for name in SAMPLERS if runs_over_partitions(make(name))}
    assert declared == set(ADVERTISED.split(", "))


def test_a_subclass_inherits_it_unless_it_changes_the_method():
    class Renamed(SMOTE):
        pass

    class Changed(SMOTE):
        def _fit_resample(self, X, y):
            return X, y

    assert runs_over_partitions(Renamed())
    assert not runs_over_partitions(Changed())
