"use strict";

// A printed page shows what is folded away on the screen.
let unfolded = [];
addEventListener("beforeprint", () => {
  unfolded = [...document.querySelectorAll("details:not([open])")];
  unfolded.forEach((details) => (details.open = true));
});
addEventListener("afterprint", () => unfolded.forEach((details) => (details.open = false)));

// A table of runs that is too wide for the screen starts at its newest column.
document.querySelectorAll(".scroll.latest").forEach((box) => (box.scrollLeft = box.scrollWidth));

// From a folder, browsers open a linked file instead of saving it, and let no script read it.
// They do load scripts, so the files also come packed in one.
const downloads = document.getElementById("downloads");
if (downloads && location.protocol === "file:") {
  const script = Object.assign(document.createElement("script"), { src: downloads.dataset.packed });
  script.onload = () => downloads.querySelectorAll("a[download]").forEach(saveOnClick);
  document.body.append(script);
}

function saveOnClick(link) {
  link.addEventListener("click", async (event) => {
    event.preventDefault();
    const packed = window.packedDownloads[link.download.split(".").pop()];
    const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
    const href = URL.createObjectURL(await new Response(stream).blob());
    Object.assign(document.createElement("a"), { href, download: link.download }).click();
  });
}
