// Shows a tree that the server has drawn, fitted to its space, with buttons to zoom.

import { element } from "./elements.js";

// In rem for each unit of the drawing. Below the first the text is too small, so the tree scrolls.
const SMALLEST = 0.036;
const LARGEST = 0.075;

export function treeCanvas(canvas, name) {
  const viewport = element("div", { class: "viewport" });
  const button = (text, label, change) =>
    element("button", { "aria-label": `${label}: ${name}`, click: () => resize(change()) }, text);
  let zoom = 1;
  canvas.append(
    viewport,
    element(
      "div",
      { class: "zoom joined" },
      button("−", "Zoom out", () => Math.max(zoom / 1.25, 0.2)),
      button("Fit", "Fit", () => 1),
      button("+", "Zoom in", () => Math.min(zoom * 1.25, 5)),
    ),
  );

  function resize(newZoom) {
    zoom = newZoom;
    const svg = viewport.firstChild;
    if (!svg) return;
    const { width, height } = svg.viewBox.baseVal;
    const rem = parseFloat(getComputedStyle(document.documentElement).fontSize);
    const fitting = Math.min(
      (canvas.clientWidth - rem) / width,
      (canvas.clientHeight - rem) / height,
    );
    const scale = zoom * Math.min(Math.max(fitting, SMALLEST * rem), LARGEST * rem);
    svg.setAttribute("width", width * scale);
    svg.setAttribute("height", height * scale);
  }
  new ResizeObserver(() => resize(zoom)).observe(canvas);

  /** Shows the SVG text, or nothing. Gives its element. */
  return (picture) => {
    const svg =
      picture && new DOMParser().parseFromString(picture, "image/svg+xml").documentElement;
    viewport.replaceChildren(...(svg ? [svg] : []));
    if (!svg) return null;
    const labels = [...svg.querySelectorAll("title")].map((title) => title.textContent);
    svg.ariaLabel = `${name}: ${labels.join("; ")}`;
    resize(zoom);
    const focus = svg.querySelector(".marked") ?? svg.querySelector(".node");
    const [box, frame] = [focus.getBoundingClientRect(), viewport.getBoundingClientRect()];
    viewport.scrollBy(
      box.x + box.width / 2 - frame.x - frame.width / 2,
      box.y - frame.y - frame.height / 3,
    );
    return svg;
  };
}
