"use strict";

// Users' text only ever goes into text nodes.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const linkTo = (href) => (href ? { href } : {});

function topicLink(topic) {
  const dot = element("i", { className: `dot ${topic.colour}` });
  return element("a", { className: "topic", ...linkTo(topic.href) }, dot, element("bdi", {}, topic.label));
}

// Marks which parts of the map are taken, in cells of a few pixels.
class Room {
  static CELL = 4;

  constructor(width, height) {
    [this.width, this.height] = [width, height];
    this.columns = Math.ceil(width / Room.CELL);
    this.taken = new Uint8Array(this.columns * Math.ceil(height / Room.CELL));
  }

  // Calls `visit` for each cell of a rectangle, until it returns false.
  cells(left, top, width, height, visit) {
    const cell = (at, end) => Math.floor(Math.min(Math.max(at, 0), end - 1) / Room.CELL);
    for (let row = cell(top, this.height); row <= cell(top + height, this.height); row++) {
      for (let column = cell(left, this.width); column <= cell(left + width, this.width); column++) {
        if (visit(row * this.columns + column) === false) return false;
      }
    }
    return true;
  }

  take(left, top, width, height) {
    this.cells(left, top, width, height, (at) => (this.taken[at] = 1));
  }

  // The free place for a rectangle that is nearest to a point, if there is one within reach.
  find(x, y, width, height, reach) {
    for (let away = 0; away <= reach; away += 5) {
      for (let turn = 0; turn < 16; turn++) {
        const angle = (turn % 2 ? Math.PI : 0) + (Math.floor(turn / 2) * Math.PI) / 8 - Math.PI / 2;
        const left = x + Math.cos(angle) * (away + width / 2) - width / 2;
        const top = y + Math.sin(angle) * (away + height / 2) - height / 2;
        const isInside = left >= 2 && top >= 2 && left + width <= this.width - 2 && top + height <= this.height - 2;
        if (isInside && this.cells(left, top, width, height, (at) => !this.taken[at])) return [left, top];
      }
    }
    return null;
  }
}

class DocumentMap {
  // `points` has x, y, topics and bounds. `topics` has id, label, colour and href. `read(row)` promises {text, href}.
  constructor(points, topics, read, { view = null, onMove = () => {} } = {}) {
    Object.assign(this, { points, read, onMove });
    this.box = document.getElementById("map");
    this.canvas = this.box.querySelector("canvas");
    this.loose = document.getElementById("map-loose");
    this.topics = new Map(topics.map((topic) => [topic.id, { ...topic, rows: [] }]));
    this.unplaced = { label: "No topic", paint: "#b4bcc9", rows: [] };
    points.topics.forEach((id, row) => (this.topics.get(id) ?? this.unplaced).rows.push(row));
    this.shown = [...this.topics.values()].filter((topic) => topic.rows.length).sort((a, b) => b.rows.length - a.rows.length);
    this.loose.checked = !this.shown.length;
    this.shown.forEach((topic) => this.addTopic(topic));
    this.zoomTo(0);
    if (view?.length === 3 && view.every(Number.isFinite) && view[2] > 0) [this.x, this.y, this.zoom] = view;
    this.listen();
    new ResizeObserver(() => this.draw()).observe(this.box);
  }

  addTopic(topic) {
    const link = topicLink(topic);
    document.getElementById("map-legend").append(element("li", {}, link));
    topic.paint = getComputedStyle(link.firstChild).backgroundColor;
    const name = [...topic.label].length > 44 ? `${[...topic.label].slice(0, 43).join("")}…` : topic.label;
    topic.name = element("a", { ...linkTo(topic.href), dir: "auto", tabIndex: -1, draggable: false }, name);
    this.box.querySelector(".labels").append(topic.name);
    for (const own of [link, topic.name]) {
      for (const [event, singled] of Object.entries({ pointerenter: topic, focus: topic, pointerleave: null, blur: null })) {
        own.addEventListener(event, () => ((this.singled = singled), this.paint()));
      }
    }
  }

  // A factor of 0 shows the whole map. The point (x, y), in pixels from the middle, stays where it is.
  zoomTo(factor, x = 0, y = 0) {
    const [left, top, right, bottom] = this.points.bounds;
    if (!factor) {
      [this.x, this.y, this.zoom] = [(left + right) / 2, (top + bottom) / 2, 1];
      return;
    }
    const before = this.scale;
    this.zoom = Math.min(60, Math.max(0.7, this.zoom * factor));
    this.x += x / before[0] - x / this.scale[0];
    this.y += y / before[1] - y / this.scale[1];
  }

  // Pixels per unit, across and down. Distances are rough anyway, so the map is stretched to its frame.
  get scale() {
    const [left, top, right, bottom] = this.points.bounds;
    return [this.box.clientWidth / (right - left || 1), this.box.clientHeight / (bottom - top || 1)].map((own) => 0.88 * own * this.zoom);
  }

  move(x, y) {
    this.x -= x / this.scale[0];
    this.y -= y / this.scale[1];
  }

  get groups() {
    return this.loose.checked ? [this.unplaced, ...this.shown] : this.shown;
  }

  draw() {
    const [width, height, scale] = [this.box.clientWidth, this.box.clientHeight, this.scale];
    this.left = this.points.x.map((x) => (x - this.x) * scale[0] + width / 2);
    this.top = this.points.y.map((y) => (y - this.y) * scale[1] + height / 2);
    this.radius = Math.min(5, Math.max(1.2, 0.13 * Math.sqrt((width * height * this.zoom) / (this.left.length || 1))));
    const room = new Room(width, height);
    const size = 2 * this.radius + 2;
    for (const group of this.groups) {
      group.inView = group.rows.filter((row) => this.left[row] > -size && this.left[row] < width + size && this.top[row] > -size && this.top[row] < height + size);
      group.inView.forEach((row) => room.take(this.left[row] - size / 2, this.top[row] - size / 2, size, size));
    }
    this.shown.forEach((topic) => (topic.nameSize ??= [topic.name.offsetWidth, topic.name.offsetHeight]));
    this.shown.forEach((topic) => this.placeName(topic, room));
    this.paint();
  }

  // A name goes only where there is no dot. One that finds no room shows after zooming in.
  placeName(topic, room) {
    const middle = (value) => topic.inView.map(value).sort((a, b) => a - b)[topic.inView.length >> 1];
    const [x, y, [width, height]] = [middle((row) => this.left[row]), middle((row) => this.top[row]), topic.nameSize];
    const spread = middle((row) => Math.hypot(this.left[row] - x, this.top[row] - y));
    const place = topic.inView.length && room.find(x, y, width, height, Math.min(300, 40 + 2.5 * spread));
    topic.name.hidden = !place;
    topic.leader = null;
    if (!place) return;
    const [left, top] = place;
    room.take(left - 4, top - 3, width + 8, height + 6);
    Object.assign(topic.name.style, { left: `${left}px`, top: `${top}px` });
    topic.leader = [x, y, Math.min(Math.max(x, left), left + width), Math.min(Math.max(y, top), top + height)];
  }

  paint() {
    const [canvas, ratio] = [this.canvas, devicePixelRatio];
    [canvas.width, canvas.height] = [this.box.clientWidth * ratio, this.box.clientHeight * ratio];
    const pen = canvas.getContext("2d");
    pen.scale(ratio, ratio);
    for (const group of this.groups) {
      pen.globalAlpha = this.singled && this.singled !== group ? 0.12 : 0.75;
      pen.fillStyle = pen.strokeStyle = group.paint;
      for (const row of group.inView) {
        pen.beginPath();
        pen.arc(this.left[row], this.top[row], this.radius, 0, 7);
        pen.fill();
      }
      if (group.leader) pen.stroke(new Path2D(`M${group.leader.join(" ")}`));
    }
    if (this.chosen !== undefined) {
      Object.assign(pen, { globalAlpha: 1, strokeStyle: "#1d2433", lineWidth: 2 }).beginPath();
      pen.arc(this.left[this.chosen], this.top[this.chosen], this.radius + 3, 0, 7);
      pen.stroke();
    }
  }

  // Shows the text of the nearest dot. Returns whether there is one within reach.
  choose(x, y, reach) {
    let [best, owner] = [undefined, null];
    for (const group of this.groups) {
      for (const row of group.inView) {
        const distance = Math.hypot(this.left[row] - x, this.top[row] - y);
        if (distance < reach) [best, owner, reach] = [row, group, distance];
      }
    }
    if (best !== undefined && best !== this.chosen) {
      this.chosen = best;
      this.paint();
      clearTimeout(this.reading);
      this.reading = setTimeout(() => this.show(best, owner), 60);
    }
    return best !== undefined;
  }

  async show(row, topic) {
    const { text, href } = await this.read(row).catch(() => ({ text: "This document could not be loaded. Reload the page." }));
    if (row !== this.chosen) return;
    const body = element(href ? "a" : "span", { className: "text", dir: "auto", ...linkTo(href) }, text);
    document.getElementById("map-reading").replaceChildren(element("p", {}, element("b", {}, topic.href ? topicLink(topic) : topic.label)), body);
  }

  moved() {
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() => this.draw());
    clearTimeout(this.settling);
    this.settling = setTimeout(() => this.onMove([this.x, this.y, this.zoom].map((own) => +own.toFixed(2))), 200);
  }

  listen() {
    const box = this.box;
    const inBox = (event) => [event.clientX - box.getBoundingClientRect().left, event.clientY - box.getBoundingClientRect().top];
    const zoomAt = (factor, [x, y]) => this.zoomTo(factor, x - box.clientWidth / 2, y - box.clientHeight / 2);
    const pointers = new Map();
    let dragged = 0;
    box.addEventListener("pointerdown", (event) => ((dragged = 0), pointers.set(event.pointerId, inBox(event))));
    for (const name of ["pointerup", "pointercancel"]) addEventListener(name, (event) => pointers.delete(event.pointerId));
    box.addEventListener("pointermove", (event) => {
      const [before, now] = [pointers.get(event.pointerId), inBox(event)];
      // A click keeps its dot, so that the pointer can cross others on its way to the text.
      if (!before) return this.isKept || this.choose(...now, 12);
      const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
      const gap = ([x, y]) => Math.hypot(x - other[0], y - other[1]) || 1;
      if (other) zoomAt(gap(now) / gap(before), other);
      this.move(...now.map((at, axis) => (at - before[axis]) / pointers.size));
      dragged += Math.hypot(now[0] - before[0], now[1] - before[1]);
      pointers.set(event.pointerId, now);
      this.moved();
    });
    box.addEventListener("pointerleave", () => (this.isKept = false));
    box.addEventListener("click", (event) => {
      if (dragged > 6) event.preventDefault();
      else if (event.target === this.canvas) this.isKept = this.choose(...inBox(event), 24);
    });
    // A plain wheel scrolls the page. A pinch on a touchpad arrives as a wheel with Ctrl.
    const wheel = (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      zoomAt(Math.exp(-Math.max(-40, Math.min(40, event.deltaY)) / 100), inBox(event));
      this.moved();
    };
    box.addEventListener("wheel", wheel, { passive: false });
    box.addEventListener("keydown", (event) => {
      const step = { ArrowLeft: [50, 0], ArrowRight: [-50, 0], ArrowUp: [0, 50], ArrowDown: [0, -50] }[event.key];
      const factor = { "+": 1.6, "=": 1.6, "-": 0.625 }[event.key];
      if (event.key === "Enter") this.choose(box.clientWidth / 2, box.clientHeight / 2, Infinity);
      if (event.ctrlKey || event.metaKey || event.altKey || !(step || factor)) return;
      event.preventDefault();
      step ? this.move(...step) : this.zoomTo(factor);
      this.moved();
    });
    for (const button of document.querySelectorAll("[data-zoom]")) {
      button.addEventListener("click", () => (this.zoomTo(Number(button.dataset.zoom)), this.moved()));
    }
    this.loose.addEventListener("change", () => this.draw());
  }
}
