rule enumerate_orderings:
    input:
        # Has the CIF's checksum, so that touching the CIF reruns nothing.
        settings=compound_settings("orderings"),
        study=STUDY_SETTINGS,
    output:
        configurations="results/{compound}/configurations.parquet",
        summary="results/{compound}/composition.json",
    log:
        "logs/{compound}/enumerate_orderings.log",
    localrule: True
    threads: 8  # Snakemake lowers it to the cores at hand: on a login node, `local-cores`
    script:
        "../scripts/study_step.py"


rule name_structure_type:
    input:
        settings=compound_settings("structure"),
        study=STUDY_SETTINGS,
    output:
        "results/{compound}/structure_type.json",
    log:
        "logs/{compound}/name_structure_type.log",
    localrule: True
    script:
        "../scripts/study_step.py"
