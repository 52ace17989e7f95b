"""Jobs whose outcome is known in advance."""

from dataclasses import dataclass

from benchmarks.jobs.job import Call, Job


@dataclass(frozen=True)
class Attribute(Job):
    """Costs as many bytes as an attribute of the package says."""

    name: str
    unit = "B"

    def fasthmm(self):
        import fasthmm

        value = getattr(fasthmm, self.name)
        return Call(lambda: {"bytes": value}, lambda _: {"value": value})
