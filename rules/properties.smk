from mixsite.workflow.plans import marker


def metal_run(wildcards):
    """The marker of the DFT run of a voltage's metal, where there is one."""
    compound = project.compounds[wildcards.compound]
    ion, source = compound.metal
    return str(marker(compound.metal_plan(), ion)) if source == "DFT" else []


rule plan_metal:
    """The metal's own run, for a voltage from DFT."""
    input:
        installations,
        **STUDY,
        study=STUDY_SETTINGS,
    output:
        plan="results/{compound}/dft/{digests}/metal-{ion}.json",
    log:
        "logs/{compound}/dft/{digests}/plan_metal-{ion}.log",
    localrule: True
    script:
        "../scripts/study_step.py"


rule derive_voltage:
    """Energies per formula unit, and a cathode's voltage or a gas's uptake."""
    input:
        installations,
        **STUDY,
        metal=compound_settings("metal"),
        run=metal_run,
        ground_states=rules.analyse_compound.output.ground_states,
        lowest=rules.analyse_compound.output.lowest,
        hull=rules.analyse_compound.output.hull,
        answer=rules.analyse_compound.output.answer,
        chemical_potentials=rules.sample_bulk.output.chemical_potentials,
        study=STUDY_SETTINGS,
    output:
        formula_energies="results/{compound}/formula_energies.csv",
        voltage="results/{compound}/voltage.csv",
        summary="results/{compound}/voltage.json",
        uptake="results/{compound}/gas.csv",
        gas="results/{compound}/gas.json",
    log:
        "logs/{compound}/derive_voltage.log",
    localrule: True
    script:
        "../scripts/study_step.py"


rule fit_bowing:
    input:
        rules.sample_bulk.output.properties,
        rules.sample_bulk.output.phase_diagram,
        study=STUDY_SETTINGS,
    output:
        "results/{compound}/thermodynamics/bowing.csv",
    log:
        "logs/{compound}/fit_bowing.log",
    localrule: True
    script:
        "../scripts/study_step.py"


rule compute_diffraction:
    input:
        rules.analyse_compound.output,
        rules.sample_bulk.output,
        known=ENERGY_FILES["known"],
        structure=compound_settings("structure"),
        study=STUDY_SETTINGS,
    output:
        directory("results/{compound}/diffraction"),
    log:
        "logs/{compound}/compute_diffraction.log",
    localrule: True
    script:
        "../scripts/study_step.py"
