// A made-up shop, the same at every run.

const KINDS = [
  ["Lighting", "lantern", "Burns for a whole night at anchor, and hangs from any hook."],
  ["Lighting", "torch", "Floats, and throws a beam across the harbour."],
  ["Navigation", "compass", "Steady in a swell, with a card that glows beside the lantern."],
  ["Navigation", "sextant", "Finds the way home by the sun and the stars."],
  ["Clothing", "jacket", "Keeps out spray and wind, with a pocket for a torch."],
  ["Clothing", "sweater", "Thick wool for the night watch."],
  ["Galley", "kettle", "A wide base keeps it on the stove in any weather."],
];
const STYLES = ["Storm", "Harbour", "Pocket", "Classic", "Offshore", "Island"];
const COLOURS = ["brass", "navy", "red", "white", "yellow"];
const BRANDS = ["Ithaka", "Aeolus", "Calypso", "Scheria"];

export const products = Array.from({ length: 420 }, (_, at) => {
  const [category, thing, description] = KINDS[at % KINDS.length];
  const size = 1 + Math.floor(at / (KINDS.length * STYLES.length));
  return {
    id: `p${at}`,
    name: `${STYLES[at % STYLES.length]} ${thing} No. ${size}`,
    description,
    category,
    brand: BRANDS[((at * at) % 11) % BRANDS.length],
    colour: COLOURS[((at * 7) % 13) % COLOURS.length],
    price: 9.5 + ((at * 37) % 140),
    in_stock: at % 9 > 1,
  };
});

export const markup = [
  {
    id: "1",
    title: "<b>R&D</b> cat",
    body: "<img src=x onerror=alert(1)> <b>R&D</b> cat",
    tag: "<i>new</i>",
  },
  {
    id: "a/b?c",
    title: "A dog",
    body: "No feline here.",
    tag: "<i>new</i>",
    url: "javascript:alert(1)",
  },
];
