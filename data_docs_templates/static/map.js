"use strict";
// The run's map, linked to its table. Ids and reasons are read from the table, and stay text.

const data = JSON.parse(document.getElementById("map-data").textContent);
const at = ([x, y]) => L.latLng(y, x);
const PADDING = { padding: [28, 28], animate: false };

const cellBounds = ([x, y]) => L.latLngBounds(at([x, y]), at([x + data.cell, y + data.cell]));
const spot = (feature) => feature.fault || feature.position || feature.bounds?.[0];
const everywhere = [
  ...data.cells.flatMap((cell) => [cellBounds(cell).getSouthWest(), cellBounds(cell).getNorthEast()]),
  ...data.groups.flat().map(spot).filter(Boolean).map(at),
];
const whole = L.latLngBounds(everywhere.length ? everywhere : [at([0, 0])]);

// An equirectangular map, true to scale at the layer's latitude. Unlike Mercator it shows the poles.
const latitude = Math.min(Math.abs(whole.getCenter().lat), 80);
const squeeze = data.geographic ? Math.cos((latitude * Math.PI) / 180) : 1;
const crs = L.extend({}, L.CRS.Simple, {
  transformation: new L.Transformation(squeeze, 0, -1, 0),
  ...(data.geographic && { distance: (a, b) => L.CRS.Earth.distance(a, b) }),
});
const map = L.map("map", { crs, minZoom: -40, maxZoom: 27, zoomSnap: 0, scrollWheelZoom: false });
const smallest = data.geographic ? 0.0002 : data.cell / 1000 || 1;

/** Bounds are widened to `least`, since a point has no size to zoom to. */
function zoomTo(bounds, least = smallest) {
  const { lat, lng } = bounds.getCenter();
  const box = L.latLngBounds([lat - least / 2, lng - least / 2], [lat + least / 2, lng + least / 2]);
  map.fitBounds(box.extend(bounds), PADDING);
}

function element(tag, text, properties = {}) {
  return Object.assign(document.createElement(tag), { textContent: text }, properties);
}

const wrapped = (x) => (data.geographic && x > 180 ? x - 360 : x);

function coordinate(value, letters, digits) {
  if (!data.geographic) return value.toLocaleString("en", { maximumFractionDigits: digits });
  return `${Math.abs(value).toFixed(digits)}°${value < 0 ? letters[1] : letters[0]}`;
}

function drawDensity() {
  const most = Math.max(...data.cells.map((cell) => cell[2]));
  for (const shade of [1, 2, 3, 4, 5]) {
    const cells = data.cells.filter((cell) => Math.ceil(5 * Math.sqrt(cell[2] / most)) === shade);
    const squares = cells.map((cell) => L.rectangle(cellBounds(cell)).getLatLngs());
    const style = { className: "density", fillOpacity: 0.06 + shade * 0.085, smoothFactor: 0 };
    L.polygon(squares, { ...style, interactive: false }).addTo(map);
  }
}

/** There is no base map offline, so labelled lines say where this is. */
function drawGraticule(lines) {
  lines.clearLayers();
  const view = map.getBounds();
  const [west, south, east, north] = [view.getWest(), view.getSouth(), view.getEast(), view.getNorth()];
  const rough = ((east - west) * 110) / map.getSize().x;
  const step = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(rough))).find((n) => n >= rough);
  const digits = Math.min(Math.max(0, -Math.floor(Math.log10(step))), 12);
  const multiples = (from, to) =>
    Array.from({ length: Math.floor(to / step) - Math.ceil(from / step) + 1 }, (_, n) => (Math.ceil(from / step) + n) * step);
  const draw = (from, to, text, side) => {
    const icon = L.divIcon({ className: `grid-label ${side}`, html: element("span", text), iconSize: [0, 0] });
    lines.addLayer(L.polyline([at(from), at(to)], { className: "grid", interactive: false }));
    lines.addLayer(L.marker(at(from), { icon, interactive: false, keyboard: false, zIndexOffset: -1e6 }));
  };
  for (const x of multiples(west, east)) {
    if (data.geographic && Math.abs(wrapped(x)) > 180) continue;
    draw([x, north], [x, south], coordinate(wrapped(x), "EW", digits), "meridian");
  }
  for (const y of multiples(south, north)) {
    if (data.geographic && Math.abs(y) > 90) continue;
    draw([east, y], [west, y], coordinate(y, "NS", digits), "parallel");
  }
}

const selection = L.featureGroup();
let selectedRow = null;

function unselect() {
  selection.clearLayers();
  selectedRow?.removeAttribute("aria-current");
  callout.getContainer().replaceChildren();
}

function describe(feature, row) {
  const [x, y] = spot(feature);
  const digits = data.geographic ? 6 : 3;
  const place = [coordinate(wrapped(x), "EW", digits), coordinate(y, "NS", digits)].join(", ");
  const card = element("div", "");
  card.append(element("b", row.cells[0].textContent), element("p", row.cells[1].textContent));
  card.append(element("p", `${feature.fault ? "Fault at" : "At"} ${place}`));
  if (data.geographic) {
    const href = `https://www.openstreetmap.org/?mlat=${y}&mlon=${wrapped(x)}&zoom=17`;
    card.append(element("a", "See the place in OpenStreetMap", { href, target: "_blank", rel: "noreferrer" }));
  }
  return card;
}

function select(feature, row) {
  unselect();
  selectedRow = row;
  row.setAttribute("aria-current", "true");
  const here = at(spot(feature));
  const draw = (layer) => selection.addLayer(layer);
  const style = (className) => ({ className, interactive: false });
  if (feature.shape) {
    draw(L.geoJSON(feature.shape, { style: style("outline"), pointToLayer: (_, p) => L.circleMarker(p) }));
  } else if (feature.bounds) {
    draw(L.rectangle(feature.bounds.map(at), style("box")));
  }
  if (feature.was) {
    draw(L.polyline([at(feature.was), here], style("journey")));
    draw(L.circleMarker(at(feature.was), { ...style("was"), radius: 5 }).bindTooltip("was here", { permanent: true }));
  }
  draw(L.circleMarker(here, { ...style("halo"), radius: 14 }));
  const bounds = selection.getBounds();
  const isPoint = bounds.getNorthEast().equals(bounds.getSouthWest());
  zoomTo(bounds.pad(0.3), isPoint ? Math.max(data.cell * 3, smallest) : smallest);
  callout.getContainer().replaceChildren(describe(feature, row));
}

function control(position, className, ...children) {
  const box = element("div", "", { className });
  box.append(...children);
  L.DomEvent.disableClickPropagation(box);
  return L.extend(L.control({ position }), { onAdd: () => box }).addTo(map);
}

const boxes = [...document.querySelectorAll(".legend input")];
const groups = data.groups.map((features, index) => {
  const box = boxes[index];
  const body = document.getElementById("features").tBodies[index];
  const className = features.length > 60 ? "pin crowd" : "pin";
  body.querySelector(".more")?.addEventListener("click", () => body.classList.remove("folded"));
  const icon = L.divIcon({ className, html: box.nextElementSibling.outerHTML, iconSize: [16, 16] });
  const zIndexOffset = -1000 * (index + (features.length > 60 ? boxes.length : 0)); // few above many
  const items = features.map((feature, number) => {
    const row = body.rows[number + 1];
    if (!spot(feature)) return { row };
    const title = row.cells[0].textContent;
    const marker = L.marker(at(spot(feature)), { icon, title, keyboard: false, zIndexOffset });
    marker.on("click", () => {
      select(feature, row);
      const list = row.closest(".scroll");
      list.scrollTop += row.getBoundingClientRect().top - list.getBoundingClientRect().top - list.clientHeight / 2;
    });
    row.addEventListener("click", () => {
      select(feature, row);
      map.getContainer().scrollIntoView({ block: "nearest" });
    });
    return { row, marker };
  });
  return { box, body, items };
});

/** A search looks through every group, even those that are switched off. */
function filter() {
  const wanted = search.value.trim().toLowerCase();
  for (const { box, body, items } of groups) {
    for (const { row, marker } of items) {
      row.hidden = wanted ? !row.textContent.toLowerCase().includes(wanted) : !box.checked;
      if (marker) row.hidden ? marker.remove() : marker.addTo(map);
    }
    body.hidden = items.every(({ row }) => row.hidden);
  }
  if (selectedRow?.hidden) unselect();
  const shown = groups.filter(({ body }) => !body.hidden);
  for (const { body } of groups) body.classList.toggle("folded", shown.length > 1 && !wanted);
  document.getElementById("none-found").hidden = shown.length > 0;
}

function showAll() {
  unselect();
  zoomTo(whole);
}

const search = document.getElementById("find");
const callout = control("bottomright", "callout");
control("bottomleft", "reset", element("button", "Whole layer", { onclick: showAll }));
map.attributionControl.remove();
zoomTo(whole);
map.setMinZoom(map.getZoom() - 4);
if (data.geographic) L.control.scale({ imperial: false }).addTo(map);
const graticule = L.layerGroup().addTo(map);
drawGraticule(graticule);
drawDensity();
selection.addTo(map);
map.on("moveend", () => {
  drawGraticule(graticule);
  // Close up, a cell says little and would hide the feature.
  map.getContainer().classList.toggle("close", data.cell * crs.scale(map.getZoom()) > 80);
});
map.on("focus", () => map.scrollWheelZoom.enable()).on("blur", () => map.scrollWheelZoom.disable());
matchMedia("print").addEventListener("change", () => {
  map.invalidateSize({ animate: false });
  if (!selection.getLayers().length) zoomTo(whole);
});

if (search) {
  for (const input of [search, ...boxes]) input.addEventListener("input", filter);
  filter();
}
for (const link of document.querySelectorAll("[data-show]")) {
  link.addEventListener("click", () => {
    const shown = groups.filter(({ box }) => box.dataset.code === link.dataset.show);
    for (const group of groups) group.box.checked = shown.includes(group);
    search.value = "";
    filter();
    showAll();
    if (link.dataset.feature || shown[0].items.length === 1) shown[0].items[link.dataset.feature ?? 0].row.click();
  });
}
