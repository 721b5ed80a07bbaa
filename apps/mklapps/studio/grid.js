// Names reach the page only through textContent, value and title, so they stay text.

const WORDS = { 1: "✓ yes", "-1": "✕ no", 0: "skipped" };

function add(parent, tag, className, text) {
  const element = parent.appendChild(document.createElement(tag));
  element.className = className;
  if (text) element.textContent = text;
  return element;
}

export default function ({ parentElement, data, setTriggerValue }) {
  const old = parentElement.querySelector(".root");
  const same = old?.dataset.id === data.id;
  // What a person has marked by hand stays with them until it is confirmed, whatever they look at.
  const touched = old?.touched ?? new Map();
  const keys = data.cards.map((card) => JSON.stringify([card.tag, card.digest]));
  const marks = same ? old.marks : data.cards.map((card, i) => touched.get(keys[i]) ?? card.mark);
  const earlier = () => [...touched].filter(([key, mark]) => mark && !keys.includes(key));
  const tiles = [];
  const focused = old?.contains(parentElement.activeElement);
  const typed = old?.querySelector("input")?.value;
  const look = JSON.stringify([data.mode, data.button, data.cards.map((c) => [c.problem, c.caption])]);
  if (same && old.dataset.look === look) {
    old.classList.remove("waiting");
    return;
  }
  old?.remove();

  const root = add(parentElement, "div", `root ${data.mode}`);
  Object.assign(root.dataset, { id: data.id, look });
  Object.assign(root, { marks, touched });
  const marking = data.mode !== "show";
  const other = data.mode === "pick" ? 0 : -1;
  let field, button, count;
  let fresh = Boolean(old); // the second half of a double click must not confirm an unseen grid

  function paint() {
    tiles.forEach((tile, i) => {
      tile.dataset.mark = data.cards[i].problem ? 0 : marks[i];
      if (!marking) return;
      tile.setAttribute("aria-checked", marks[i] === 1);
      tile.querySelector(".mark").textContent = WORDS[tile.dataset.mark];
    });
    if (!marking) return;
    const number = (mark) => tiles.filter((tile) => tile.dataset.mark === mark).length;
    const carried = earlier().length;
    count.textContent =
      data.mode === "pick"
        ? `${number("1") + carried} picked`
        : `${number("1")} yes, ${number("-1")} no${carried ? `, and ${carried} marked before` : ""}`;
    const incomplete = !(number("1") + carried) || (field && !field.value.trim());
    button.disabled = data.mode === "pick" ? incomplete : fresh;
  }

  function confirm() {
    if (button.disabled || root.classList.contains("waiting")) return;
    root.classList.add("waiting");
    const answers = [...keys.map((key, i) => [key, +tiles[i].dataset.mark]), ...earlier()];
    touched.clear();
    setTriggerValue("confirm", answers.map(([key, mark]) => {
      const [tag, digest] = JSON.parse(key);
      return [field?.value ?? tag, digest, mark];
    }));
  }

  function set(i, mark) {
    touched.set(keys[i], (marks[i] = mark));
    fresh = false;
    paint();
  }

  function setAll(mark) {
    marks.fill(mark);
    keys.forEach((key) => touched.delete(key));
    fresh = false;
    paint();
  }

  if (marking) {
    const bar = add(root, "div", "bar");
    if (data.ask) {
      field = add(bar, "input", "");
      Object.assign(field, { placeholder: data.ask, ariaLabel: data.ask, value: typed ?? "", maxLength: 200 });
      field.oninput = paint;
    }
    button = add(bar, "button", "primary", data.button);
    button.onclick = confirm;
    if (data.mode === "judge") {
      add(bar, "button", "", "All yes").onclick = () => setAll(1);
      add(bar, "button", "", "All no").onclick = () => setAll(-1);
    }
    count = add(bar, "span", "count");
    const hint = data.mode === "judge" ? "Arrows move · Space flips · Y, N, S skips · Enter confirms" : "Arrows move · Space picks · Enter saves";
    add(bar, "span", "keys", hint);
  }

  const list = add(root, "div", "cards");
  data.cards.forEach((card, i) => {
    const tile = add(list, "div", "card");
    Object.assign(tile, { tabIndex: 0, title: card.name, role: marking ? "checkbox" : "link" });
    tile.ariaLabel = `${card.caption} ${card.name}`;
    tile.dataset.name = card.name;
    if (card.image) Object.assign(add(tile, "img", ""), { src: card.image, alt: "", draggable: false });
    else add(tile, "div", "problem", `${card.name}: ${card.problem}`);
    if (marking) add(tile, "span", "mark");
    const foot = add(tile, "div", "foot");
    add(foot, "span", "caption", card.caption || card.name);
    const like = add(foot, "button", "like", "More like this");
    like.tabIndex = -1;
    like.onclick = (event) => {
      event.stopPropagation();
      setTriggerValue("like", card.digest);
    };
    tile.onclick = () => {
      if (!marking) return setTriggerValue("open", card.digest);
      set(i, marks[i] === 1 ? other : 1);
    };
    tiles.push(tile);
  });

  root.onkeydown = (event) => {
    event.stopPropagation(); // Streamlit has keys of its own
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const i = tiles.indexOf(event.target);
    const key = event.key.toLowerCase();
    if (key === "enter" && marking && (i >= 0 || event.target === field)) return event.repeat || confirm();
    if (i < 0) return;
    const columns = tiles.filter((tile) => tile.offsetTop === tiles[0].offsetTop).length;
    const move = { arrowright: 1, arrowleft: -1, arrowdown: columns, arrowup: -columns }[key];
    const mark = marking ? { y: 1, n: other, s: 0 }[key] : undefined;
    if (move) tiles[i + move]?.focus();
    else if (key === " " || key === "enter") tiles[i].click();
    else if (key === "m") setTriggerValue("like", data.cards[i].digest);
    else if (mark !== undefined) {
      set(i, mark);
      tiles[i + 1]?.focus();
    } else return;
    event.preventDefault();
  };

  if (data.mode === "pick") marks.forEach((mark, i) => mark && touched.set(keys[i], mark));
  paint();
  setTimeout(() => {
    fresh = false;
    paint();
  }, 600);
  if (focused) tiles[0]?.focus({ preventScroll: true });
  if (old && !same && root.getBoundingClientRect().top < 0) root.scrollIntoView();
}
