"""A custom contract type for `.importlinter`."""

from importlinter import Contract, ContractCheck, output


class NoAncestorImportsContract(Contract):
    """Forbid a module to import the `__init__.py` of any package that contains it."""

    def check(self, graph, verbose, **kwargs):
        violations = sorted(
            f"{importer} -> {imported}"
            for importer in graph.modules
            for imported in graph.find_modules_directly_imported_by(importer)
            if importer.startswith(f"{imported}.")
        )
        return ContractCheck(kept=not violations, metadata={"violations": violations})

    def render_broken_contract(self, check):
        for violation in check.metadata["violations"]:
            output.print_error(violation)
