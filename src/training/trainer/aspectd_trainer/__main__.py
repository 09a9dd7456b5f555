"""Runs the one job described by the JSON file that `aspectd train` wrote."""

import json
import shutil
import sys
from pathlib import Path

from .pretrained import SourceError, locate


def main() -> None:
    job = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
    # Each job imports its own modules, since ONNX and the optimisers are slow to load.
    match job.pop("job"):
        case "tokenizer":
            shutil.copyfile(locate(job["model"], "tokenizer.json"), job["out"])
        case "generator-tokenizer":
            from .t5 import write_tokenizer

            write_tokenizer(job["model"], Path(job["out"]))
        case "fit":
            from .fit import fit
            from .learner import FitJob

            fit(FitJob(**job))
        case "blend":
            from .blend import blend

            blend(Path(job["trained"]), Path(job["start"]), job["share"], Path(job["folder"]))
        case "label":
            from .label import LabelJob, label

            label(LabelJob(**job))
        case "export":
            from .export import ExportJob, export

            export(ExportJob(**job))
        case "generator-export":
            from .t5_export import export_generator

            export_generator(Path(job["weights"]), job["window_tokens"], Path(job["out"]))
        case "unpack":
            from .unpack import unpack

            unpack(Path(job["folder"]))
        case "generator-unpack":
            from .t5_unpack import unpack_generator

            unpack_generator(Path(job["folder"]), job["pretrained"], job["window_tokens"])
        case "translate":
            from .translate import TranslateJob, translate

            translate(TranslateJob(**job))
        case unknown:
            sys.exit(f"unknown job {unknown!r}")


if __name__ == "__main__":
    try:
        main()
    except SourceError as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
