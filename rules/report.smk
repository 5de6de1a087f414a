rule draw_figures:
    input:
        rules.analyse_compound.output,
        rules.sample_bulk.output,
        rules.derive_voltage.output,
        rules.compute_diffraction.output,
        rules.fit_expansion.output,
        rules.enumerate_orderings.output,
        settings_of("comparison"),
        measured=compound_settings("measured"),
        comparison=comparison,
        study=STUDY_SETTINGS,
    output:
        directory("results/{compound}/figures"),
    log:
        "logs/{compound}/draw_figures.log",
    localrule: True
    script:
        "../scripts/study_step.py"


rule write_report:
    input:
        report_parts,
        diagrams=expand(rules.join_lattices.output, diagram=list(settings.diagrams)),
        settings=settings_of("report"),
        studies=[ancient(settings_of(f"compounds/{name}/study")) for name in settings.compounds],
    output:
        "results/report.html",
    log:
        "logs/write_report.log",
    localrule: True
    script:
        "../scripts/write_report.py"
