"""The page of `lightning app`, on Gradio."""

import os
import time
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import gradio
from PIL import Image
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware

from ..geometry import write_mesh
from ..inference.workbench import Answer, Workbench
from ..support.errors import InputError
from ..support.files import write_json
from ..support.progress import notice

HOST = "127.0.0.1"
LARGEST_UPLOAD = "500mb"
UNKNOWN_NOTE = "**Unknown:** this shape is too unlike all of the classes to be given one."


def serve(workbench: Workbench, folder: Path, port: int) -> None:
    """Runs until it is interrupted. Uploads and results are kept in `folder`."""
    page = _page(workbench, folder)
    # Another site's page could otherwise reach this one, under a name that it points here.
    own_names = Middleware(TrustedHostMiddleware, allowed_hosts=[HOST, "localhost"])
    try:
        page.launch(
            server_name=HOST,
            server_port=port,
            share=False,
            prevent_thread_lock=True,
            quiet=True,
            footer_links=[],
            enable_monitoring=False,
            max_file_size=LARGEST_UPLOAD,
            # The default fonts come from the internet.
            theme=gradio.themes.Base(font=["system-ui", "sans-serif"], font_mono=["monospace"]),
            app_kwargs={"middleware": [own_names]},
        )
    except OSError as error:
        raise InputError(f"Port {port} is in use or not allowed. Choose another --port.") from error
    notice(f"Open http://{HOST}:{port} in a browser. Files are kept in {folder} until Ctrl-C.")
    try:
        while True:  # An endless wait would miss a signal that another thread receives.
            time.sleep(0.5)
    finally:
        page.close(verbose=False)


def _page(workbench: Workbench, folder: Path) -> gradio.Blocks:
    kinds = ["a photo"] * workbench.takes_photos + ["a mesh"] * workbench.takes_meshes
    with gradio.Blocks(title="shapelight", analytics_enabled=False) as page:
        gradio.Markdown(f"## shapelight\nDrop {' or '.join(kinds)}. It stays on this computer.")
        upload = gradio.File(show_label=False, height=130, elem_id="upload")
        # Text boxes, labels and captions show a file's name as text, and never as markup.
        problem = gradio.Textbox(label="Could not use this file", visible=False, elem_id="problem")
        with gradio.Row():
            taken = gradio.Image(
                label="What was taken. Click another object to take that",
                format="png",
                height=380,
                buttons=[],
                visible=False,
                elem_id="taken",
            )
            # Always shown: Gradio's viewer stays blank if it appears together with its first shape.
            shape = gradio.Model3D(
                label="Shape. Drag to turn it",
                camera_position=(40, 65, None),
                clear_color=(0.3, 0.35, 0.42, 1),
                height=380,
                interactive=False,
                elem_id="shape",
            )
            classes = gradio.Label(label="Classes", visible=False, elem_id="classes")
        unknown = gradio.Markdown(visible=False, elem_id="unknown")
        nearest = gradio.Gallery(
            label="Nearest shapes",
            columns=6,
            height="auto",
            object_fit="contain",
            allow_preview=False,
            visible=False,
            elem_id="nearest",
        )
        downloads = gradio.File(
            label="Download", interactive=False, visible=False, elem_id="downloads"
        )
        outputs = [problem, taken, shape, classes, unknown, nearest, downloads]

        def respond(file: str | None, point: Sequence[float] | None = None) -> list[Any]:
            values: dict[Any, Any] = {}
            if file:
                path = Path(file)
                try:
                    shown = _shown(workbench.answer(path, point), path, Path(mkdtemp(dir=folder)))
                    values = dict(zip(outputs[1:], shown, strict=True))
                except (InputError, OSError) as error:
                    values = {problem: str(error).replace(f"{path.parent}{os.sep}", "")}
            filled = {each: values.get(each) or None for each in outputs}
            return [
                value if each is shape else gradio.update(value=value, visible=bool(value))
                for each, value in filled.items()
            ]

        def pick(file: str | None, click: gradio.SelectData) -> list[Any]:
            return respond(file, click.index)

        # One at a time, as they share the models.
        shared: dict[str, Any] = {"concurrency_id": "models", "api_visibility": "private"}
        upload.change(
            lambda file: respond(file), upload, outputs, show_progress_on=upload, **shared
        )
        taken.select(pick, upload, outputs, **shared)
    return page


def _shown(answer: Answer, upload: Path, folder: Path) -> list[Any]:
    """The outlined photo, the shape's file, the classes, a doubt, the gallery and the downloads."""
    shape, results = folder / f"{upload.stem}.glb", folder / f"{upload.stem}.json"
    files = []
    if answer.mesh is not None:
        write_mesh(answer.mesh, shape)
        files += [str(shape)] * (answer.taken is not None)
    if answer.classes or answer.matches:
        matches = [{"name": each.name, "distance": each.distance} for each, _ in answer.matches]
        found = {"classes": answer.classes, "unknown": answer.unknown, "matches": matches}
        write_json(results, {"query": upload.name} | found)
        files.append(str(results))
    gallery = [
        (Image.open(BytesIO(picture)), f"{match.distance:.2f} {match.name}")
        for match, picture in answer.matches
        if picture
    ]
    turnable = str(shape) if shape.exists() else None
    return [answer.taken, turnable, answer.classes, UNKNOWN_NOTE * answer.unknown, gallery, files]
