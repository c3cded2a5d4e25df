"""Compares policies at equal numbers of samples trained. `make compare` runs it.

POLICIES are built-in names or .lua files, each with an optional :NAME=VALUE,... or else @FILE,
which lists them. SAVE has the budgets, SEEDS the runs of each, and ARGS the flags that --help
lists. The held-out and the flipped samples are the same for every policy and seed.

The cache
    Each finished run is kept in build/compare, under a hash of the script's text, its parameters,
    the flags, the IDX files in --data and the training program's own file. So a comparison that
    was stopped goes on where it was. Delete the folder when you change anything else.

Your own data
    The demo reads gzipped IDX files from --data, named as MNIST's are: up to a million grey images
    of 28 x 28, and labels from 0 to 9. For an array of bytes, the content of such a file is

        np.array([0x800 + values.ndim, *values.shape], ">u4").tobytes() + values.tobytes()

    The files are train-images-idx3-ubyte.gz, train-labels-idx1-ubyte.gz, and two for the test set
    with t10k in place of train.

Your own model
    Copy examples/pytorch_cnn.py, which lacks only --flip, --score-decay and --batch-means, and name
    it as TRAINER. A trainer gets --json, --data, --policy, --params (JSON), --seed and --seeds,
    then --save and --normalize-weights where they apply, and the other flags that were given. For
    each seed it prints one line, and nothing else, on standard output:

        {"seed": 0, "accuracy": 0.8916, "samples": 480000, "weighted": false}

    `accuracy` is from 0 to 1, `weighted` says whether some plan's weights had a mean other than 1,
    and other keys are ignored.
"""
