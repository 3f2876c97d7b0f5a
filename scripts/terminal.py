"""The real binary in a private tmux and a scratch home, and its screen as a picture."""

import json
import os
import re
import shlex
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, Self

# Background and foreground.
DARK = ["#15181e", "#d9dde5"]
LIGHT = ["#ffffff", "#22262d"]
FONTS = Path("/usr/share/fonts/truetype")


class Terminal:
    def __init__(self, binary: str, size: tuple[int, int] = (80, 24), palette: list[str] = DARK) -> None:
        self.binary, self.size, self.palette = os.path.abspath(binary), size, palette
        self.scratch = tempfile.TemporaryDirectory(prefix="toprope-ui-")
        self.home = Path(self.scratch.name)
        self.project = self.home / "shop"
        self.project.mkdir()
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            "SHELL": "/bin/sh",
            "TERM": "xterm-256color",
            "COLORTERM": "truecolor",
        }
        subprocess.run(["git", "init", "-q"], cwd=self.project, env=self.env, check=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.tmux("kill-server")
        time.sleep(0.3)
        self.scratch.cleanup()

    def put(self, name: str | Path, content: str) -> None:
        path = self.project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)

    def configure(self, config: object) -> None:
        self.put(self.home / ".config/toprope/toprope.json", json.dumps(config))

    def tmux(self, *args: str) -> str:
        command = ["tmux", "-u", "-f", "/dev/null", "-S", str(self.home / "tmux"), *args]
        return subprocess.run(command, cwd=self.project, env=self.env, text=True, capture_output=True).stdout

    def open(self, *flags: str) -> None:
        # With a window style, tmux answers the question about the background.
        self.tmux(
            "start-server",
            ";",
            "set",
            "-g",
            "status",
            "off",
            ";",
            "set",
            "-g",
            "window-style",
            f"bg={self.palette[0]}",
            ";",
            "new-session",
            "-d",
            "-x",
            str(self.size[0]),
            "-y",
            str(self.size[1]),
            "exec " + shlex.join([self.binary, *flags]),
        )

    def see(self, pattern: str, seconds: float = 20) -> None:
        end = time.monotonic() + seconds
        while not re.search(pattern, screen := self.tmux("capture-pane", "-p")):
            if time.monotonic() > end:
                raise TimeoutError(f"{pattern!r} is not on the screen:\n{screen}")
            time.sleep(0.05)

    def enter(self, text: str) -> None:
        self.tmux("send-keys", "-l", text)
        self.tmux("send-keys", "Enter")

    def picture(self, points: int = 15) -> Any:
        import pyte
        from PIL import Image, ImageDraw, ImageFont

        screen = pyte.Screen(*self.size)
        pyte.Stream(screen).feed(self.tmux("capture-pane", "-peN").removesuffix("\n").replace("\n", "\r\n"))
        wide, tall, margin = round(points * 0.6), round(points * 1.32), points
        size = (self.size[0] * wide + 2 * margin, self.size[1] * tall + 2 * margin)
        image = Image.new("RGB", size, self.palette[0])
        draw = ImageDraw.Draw(image)
        files = {name: f"jetbrains-mono/JetBrainsMono-{name}.ttf" for name in ["Regular", "Bold", "Italic"]}
        files |= {"symbols": "dejavu/DejaVuSans.ttf", "cjk": "wqy/wqy-microhei.ttc"}
        fonts = {
            name: ImageFont.truetype(FONTS / file, points) for name, file in files.items() if (FONTS / file).exists()
        }

        def colour(name: str, default: str) -> str:
            return default if name == "default" else f"#{name}"

        def face(cell: Any) -> str:
            if cell.data in "∴⊘↳✗✓◌⋮▸" or "⠀" <= cell.data <= "⣿":
                return "symbols"
            return "cjk" if cell.data >= "⺀" else "Bold" if cell.bold else "Italic" if cell.italics else "Regular"

        cells = [
            (margin + x * wide, margin + y * tall, screen.buffer[y][x])
            for y in range(self.size[1])
            for x in range(self.size[0])
        ]
        for x, y, cell in cells:
            behind = colour(cell.fg, self.palette[1]) if cell.reverse else colour(cell.bg, self.palette[0])
            draw.rectangle([x, y, x + wide - 1, y + tall - 1], fill=behind)
        for x, y, cell in cells:
            ink = colour(cell.bg, self.palette[0]) if cell.reverse else colour(cell.fg, self.palette[1])
            draw.text((x, y + round(points * 1.02)), cell.data, ink, fonts.get(face(cell), fonts["Regular"]), "ls")
        return image
