import graphlib

import grimp

PACKAGES = ["client", "tune", "cluster", "pcvae", "data_prep"]


def test_no_source_file_imports_itself_through_others():
    """Imports inside functions count; those for type checking alone do not."""
    graph = grimp.build_graph(*PACKAGES, exclude_type_checking_imports=True, cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert set(graphlib.TopologicalSorter(imports).static_order()) == graph.modules
