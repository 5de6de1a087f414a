MODEL_FILES = {
    "model": "results/{compound}/models/{model}/model.npz",
    "predictions": "results/{compound}/models/{model}/predictions.parquet",
    "errors": "results/{compound}/models/{model}/errors.csv",
    "held_out": "results/{compound}/models/{model}/held_out.csv",
    "curve": "results/{compound}/models/{model}/learning_curve.csv",
}
MODEL_INPUTS = {
    "configurations": rules.enumerate_orderings.output.configurations,
    "known": ENERGY_FILES["known"],
    "descriptor": model_descriptor,
    "settings": settings_of("models/{model}"),
}


rule compute_descriptor:
    input:
        configurations=rules.enumerate_orderings.output.configurations,
        settings=settings_of("descriptors/{descriptor}"),
        study=STUDY_SETTINGS,
    output:
        "results/{compound}/descriptors/{descriptor}.npz",
    log:
        "logs/{compound}/descriptors/{descriptor}.log",
    localrule: True
    script:
        "../scripts/study_step.py"


rule fit_model:
    input:
        **MODEL_INPUTS,
        study=STUDY_SETTINGS,
    output:
        **MODEL_FILES,
    log:
        "logs/{compound}/models/{model}.log",
    wildcard_constraints:
        model=r"cluster|krr-\w+",
    localrule: True
    script:
        "../scripts/study_step.py"


rule train_network:
    input:
        **MODEL_INPUTS,
        study=STUDY_SETTINGS,
    output:
        **MODEL_FILES,
    log:
        "logs/{compound}/models/{model}.log",
    wildcard_constraints:
        model="hdnn|cgcnn",
    params:
        allow_cpu=allow_cpu,
    script:
        "../scripts/study_step.py"


rule compare_models:
    input:
        unpack(model_tables),
        configurations=rules.enumerate_orderings.output.configurations,
        known=ENERGY_FILES["known"],
        settings=settings_of("comparison"),
        study=STUDY_SETTINGS,
    output:
        errors="results/{compound}/model_errors.csv",
        held_out="results/{compound}/models/held_out.csv",
        curve="results/{compound}/models/learning_curves.csv",
    log:
        "logs/{compound}/compare_models.log",
    localrule: True
    script:
        "../scripts/study_step.py"
