"""`rocm-graph synthesize`."""

from rocm_graph._program import run


def main() -> None:
    # Imported here, so that `run` can say which extra is missing.
    from rocm_graph.synthesize._cli import synthesize

    synthesize()


if __name__ == "__main__":
    run(main, extra="synthesize")
