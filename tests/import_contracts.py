"""A contract for import-linter, whose own wildcards cannot match a leading underscore."""

from importlinter import Contract, ContractCheck, output


class PrivateModules(Contract):
    """`steelyard.package._module` may be imported only from within `steelyard.package`."""

    def check(self, graph, verbose):
        broken = [
            f"{importer} imports {module}"
            for module in graph.modules
            if module.startswith("steelyard.") and "._" in module.removeprefix("steelyard.")
            for importer in graph.find_modules_that_directly_import(module)
            if importer.split(".")[:2] != module.split(".")[:2]
        ]
        return ContractCheck(kept=not broken, metadata={"broken": sorted(broken)})

    def render_broken_contract(self, check):
        for line in check.metadata["broken"]:
            output.print_error(line)
