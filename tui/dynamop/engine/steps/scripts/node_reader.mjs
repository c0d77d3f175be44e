// A typed item's JSON to what a script sees, in one pass: a third of the time that JSON.parse takes.
//
// It reads only the usual case, which has no escapes, spacing, sets, binary or tag-like names. The text is
// known to be valid JSON, so it checks just enough to tell that case from the others.

import { plainMap, plainNumber } from "./node_values.mjs";

const UNUSUAL = Symbol();
const [QUOTE, COMMA, DOLLAR, END_LIST, END_MAP] = [...'",$]}'].map((char) => char.charCodeAt(0));
const [S, N, M, L] = [..."SNML"].map((char) => char.charCodeAt(0));

let text = "";
let at = 0;

export function readItem(line) {
  if (!line.includes("\\")) {
    [text, at] = [line, 0];
    try {
      return map();
    } catch (error) {
      if (error !== UNUSUAL) throw error;
    }
  }
  return plainMap(JSON.parse(line));
}

function skip(expected) {
  if (text[at++] !== expected) throw UNUSUAL;
}

function string() {
  skip('"');
  const start = at;
  at = text.indexOf('"', start) + 1;
  return text.slice(start, at - 1);
}

function hasMore(end) {
  const next = text.charCodeAt(at++);
  if (next !== COMMA && next !== end) throw UNUSUAL;
  return next === COMMA;
}

function map() {
  skip("{");
  const values = {};
  if (text.charCodeAt(at) === END_MAP) at++;
  else {
    do {
      const name = string();
      if (name.charCodeAt(0) === DOLLAR || name === "__proto__") throw UNUSUAL;
      skip(":");
      values[name] = value();
    } while (hasMore(END_MAP));
  }
  return values;
}

function list() {
  skip("[");
  const elements = [];
  if (text.charCodeAt(at) === END_LIST) at++;
  else do elements.push(value());
    while (hasMore(END_LIST));
  return elements;
}

const CONSTANTS = [['{"BOOL":true}', true], ['{"BOOL":false}', false], ['{"NULL":true}', null]];

function value() {
  if (text[at] === "{" && text.charCodeAt(at + 1) === QUOTE && text.charCodeAt(at + 3) === QUOTE) {
    const kind = text.charCodeAt(at + 2);
    at += 4;
    skip(":");
    if (kind !== S && kind !== N && kind !== M && kind !== L) throw UNUSUAL;
    const made = kind === S ? string() : kind === N ? plainNumber(string()) : kind === M ? map() : list();
    skip("}");
    return made;
  }
  for (const constant of CONSTANTS) {
    if (text.startsWith(constant[0], at)) {
      at += constant[0].length;
      return constant[1];
    }
  }
  throw UNUSUAL;
}
