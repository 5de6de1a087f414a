ENERGY_FILES = {
    "energies": "results/{compound}/energies.csv",
    "excluded": "results/{compound}/excluded.csv",
    "origin": "results/{compound}/energy_origin.json",
    "known": "results/{compound}/known.json",
}
STUDY = {
    "configurations": rules.enumerate_orderings.output.configurations,
    "orderings": compound_settings("orderings"),
    "dft": compound_settings("dft"),
}


rule install_espresso:
    """pw.x and pseudopotentials go to the user's cache, once, unless the config names its own."""
    input:
        dft=compound_settings("dft"),
        pw=settings_of("pw"),
        study=STUDY_SETTINGS,
    output:
        touch("results/{compound}/dft/espresso.installed"),
    log:
        "logs/{compound}/install_espresso.log",
    localrule: True
    script:
        "../scripts/study_step.py"


rule install_potential:
    input:
        dft=compound_settings("dft"),
        study=STUDY_SETTINGS,
    output:
        touch("results/{compound}/dft/potential.installed"),
    log:
        "logs/{compound}/install_potential.log",
    localrule: True
    script:
        "../scripts/study_step.py"


checkpoint plan_round:
    """Choose what a round relaxes and computes. Only what the store lacks becomes a job."""
    input:
        installations,
        unpack(previous_round),
        **STUDY,
        learning=compound_settings("learning"),
        study=STUDY_SETTINGS,
    output:
        "results/{compound}/dft/{digests}/round-{round}.json",
    log:
        "logs/{compound}/dft/{digests}/plan_round-{round}.log",
    localrule: True
    script:
        "../scripts/study_step.py"


rule relax_batch:
    """The potential's relaxations. Like SCFs, they go to the store."""
    input:
        installations,
        plan=ancient("results/{compound}/dft/{digests}/round-{round}.json"),
    output:
        "results/{compound}/dft/{digests}/round-{round}/{batch}.relaxed",
    log:
        "logs/{compound}/dft/{digests}/round-{round}/{batch}.log",
    shell:
        "{sys.executable} -m mixsite.workflow.relaxation {output:q} {log:q}"


rule run_scf:
    """The result goes to the store, which Snakemake never deletes. The output only marks the end."""
    input:
        installations,
        plan=ancient("results/{compound}/dft/{digests}/{plan}.json"),
        pw=ancient(settings_of("pw")),
    output:
        "results/{compound}/dft/{digests}/{plan}/{configuration}.done",
    log:
        "logs/{compound}/dft/{digests}/{plan}/{configuration}.log",
    wildcard_constraints:
        plan=r"round-\d+|relax|metal-[A-Za-z]+",
    retries: SCF_RETRIES
    resources:
        tries_left=tries_left,
    params:
        options=scf_options,
    shell:
        "{sys.executable} -m mixsite.workflow.scf {output:q} {input.pw:q} {log:q} {params.options:q}"


rule collect_energies:
    input:
        unpack(last_round),
        **STUDY,
        learning=compound_settings("learning"),
        # Switching to or from imported energies changes this file.
        source=compound_settings("import"),
        study=STUDY_SETTINGS,
    output:
        **ENERGY_FILES,
        structures="results/{compound}/dft/structures.extxyz",
        potential="results/{compound}/potential.csv",
    log:
        "logs/{compound}/collect_energies.log",
    wildcard_constraints:
        compound=compounds_with(energies=False),
    localrule: True
    script:
        "../scripts/study_step.py"


rule import_energies:
    input:
        configurations=rules.enumerate_orderings.output.configurations,
        orderings=compound_settings("orderings"),
        source=compound_settings("import"),
        study=STUDY_SETTINGS,
    output:
        **ENERGY_FILES,
    log:
        "logs/{compound}/import_energies.log",
    wildcard_constraints:
        compound=compounds_with(energies=True),
    localrule: True
    script:
        "../scripts/study_step.py"
