KNOWN = {
    "configurations": rules.enumerate_orderings.output.configurations,
    "orderings": compound_settings("orderings"),
    "known": ENERGY_FILES["known"],
}


rule fit_expansion:
    """The cluster model behind every answer, and one for each other property."""
    input:
        **KNOWN,
        settings=settings_of("cluster"),
        study=STUDY_SETTINGS,
    output:
        models=directory("results/{compound}/expansions"),
        interactions="results/{compound}/interactions.csv",
    log:
        "logs/{compound}/fit_expansion.log",
    localrule: True
    script:
        "../scripts/study_step.py"


rule analyse_compound:
    input:
        **KNOWN,
        models=rules.fit_expansion.output.models,
        settings=compound_settings("ground_states"),
        study=STUDY_SETTINGS,
    output:
        ranking="results/{compound}/ranking.csv",
        ground_states="results/{compound}/ground_states.csv",
        cifs=directory("results/{compound}/ground_states"),
        lowest="results/{compound}/ground_states.json",
        answer="results/{compound}/thermodynamics/notes.json",
        compositions="results/{compound}/thermodynamics/compositions.csv",
        spectrum="results/{compound}/thermodynamics/spectrum.csv",
        hull="results/{compound}/thermodynamics/hull.csv",
    log:
        "logs/{compound}/analyse_compound.log",
    localrule: True
    script:
        "../scripts/study_step.py"


rule sample_bulk:
    """Thermal averages: Monte Carlo in large cells, or exact sums over the listed one."""
    input:
        **KNOWN,
        models=rules.fit_expansion.output.models,
        hull=rules.analyse_compound.output.hull,
        lowest=rules.analyse_compound.output.lowest,
        settings=settings_of("thermo"),
        study=STUDY_SETTINGS,
    output:
        **{name: f"results/{{compound}}/thermodynamics/{name}.csv" for name in THERMAL_TABLES},
        notes="results/{compound}/thermodynamics/sampling.json",
        snapshots="results/{compound}/thermodynamics/snapshots.json",
    log:
        "logs/{compound}/sample_bulk.log",
    threads: 16
    script:
        "../scripts/study_step.py"


checkpoint plan_relaxation:
    input:
        installations,
        **STUDY,
        ground_states=rules.analyse_compound.output.ground_states,
        lowest=rules.analyse_compound.output.lowest,
        known=ENERGY_FILES["known"],
        relax=compound_settings("relax"),
        study=STUDY_SETTINGS,
    output:
        "results/{compound}/dft/{digests}/relax.json",
    log:
        "logs/{compound}/dft/{digests}/plan_relaxation.log",
    localrule: True
    script:
        "../scripts/study_step.py"


rule rank_relaxed:
    input:
        unpack(relaxations),
        ground_states=rules.analyse_compound.output.ground_states,
        configurations=rules.enumerate_orderings.output.configurations,
        relax=compound_settings("relax"),
        dft=compound_settings("dft"),
        study=STUDY_SETTINGS,
    output:
        table="results/{compound}/relaxed.csv",
        cifs=directory("results/{compound}/relaxed"),
    log:
        "logs/{compound}/rank_relaxed.log",
    localrule: True
    script:
        "../scripts/study_step.py"


def diagram_parts(wildcards):
    files = [*rules.analyse_compound.output, *rules.fit_expansion.output]
    return expand(files, compound=settings.diagrams[wildcards.diagram])


def diagram_studies(wildcards):
    names = settings.diagrams[wildcards.diagram]
    return [ancient(settings_of(f"compounds/{name}/study")) for name in names]


rule join_lattices:
    """One phase diagram from several compounds."""
    input:
        diagram_parts,
        settings_of("thermo"),
        settings_of("diagrams/{diagram}"),
        studies=diagram_studies,
    output:
        directory("results/_diagrams/{diagram}"),
    log:
        "logs/_diagrams/{diagram}.log",
    threads: 16
    script:
        "../scripts/join_lattices.py"
