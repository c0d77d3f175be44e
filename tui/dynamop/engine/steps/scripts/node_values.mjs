// DynamoDB's typed JSON to and from what a script sees: the plain JSON of model/plain.py.

const TAGS = new Map([["$n", "N"], ["$b", "B"], ["$ss", "SS"], ["$ns", "NS"], ["$bs", "BS"], ["$m", "M"]]);
const MAX_DEPTH = 32;

export class NotAnItem extends Error {}

const digits = (text) => text.replace(/e.*|\D/gi, "").replace(/^0+|0+$/g, "");

/** A number that no double holds. As a plain object, adding 1 to it would give "[object Object]1". */
class LongNumber {
  constructor(text) {
    this.$n = text;
  }

  [Symbol.toPrimitive](hint) {
    if (hint === "string") return this.$n;
    throw new RangeError("a number is too long for JavaScript; use BigInt(value.$n), or --compute");
  }
}

const isSafe = (number) => Math.abs(number) <= Number.MAX_SAFE_INTEGER;

/** A double, if it gives back the same number. */
export function plainNumber(text) {
  const number = +text;
  const isExact = text.length < 16 || digits(String(number)) === digits(text);
  return isExact && isSafe(number) ? number : new LongNumber(text);
}

function numberText(value) {
  const text = String(value);
  if (typeof value === "number" && !isSafe(value) && digits(text).length > 15) {
    throw new NotAnItem("it holds a number past 2^53, which may be rounded; calculate it as a BigInt");
  }
  return text;
}

function loneTag(map) {
  let tag;
  for (const name in map) {
    if (tag || name[0] !== "$" || !TAGS.has(name)) return undefined;
    tag = name;
  }
  return tag;
}

/** Converts in place. */
export function plainMap(values) {
  for (const name in values) values[name] = plainValue(values[name]);
  return values;
}

function plainValue(value) {
  if (value.S !== undefined) return value.S;
  if (value.N !== undefined) return plainNumber(value.N);
  if (value.M !== undefined) return loneTag(value.M) ? { $m: plainMap(value.M) } : plainMap(value.M);
  if (value.L !== undefined) return value.L.map(plainValue);
  if (value.BOOL !== undefined) return value.BOOL;
  if (value.NULL) return null;
  if (value.NS) return { $ns: value.NS.map(plainNumber) };
  return value.B !== undefined ? { $b: value.B } : value.SS ? { $ss: value.SS } : { $bs: value.BS };
}

/** Whether anything was written that only dynamop's own checks can judge. */
export const doubt = { raised: false };

const NEEDS_ESCAPES = /["\\\x00-\x1f\ud800-\udfff]/;

function quoted(text) {
  if (!NEEDS_ESCAPES.test(text)) return `"${text}"`;
  const json = JSON.stringify(text);
  if (json.includes("\\ud")) doubt.raised = true;
  return json;
}

const labels = new Map();

function label(name) {
  let text = labels.get(name);
  if (text === undefined) {
    if (!name) throw new NotAnItem("an attribute has an empty name");
    text = `${quoted(name)}:`;
    if (labels.size < 10_000 && !text.includes("\\")) labels.set(name, text);
  }
  return text;
}

export function typedMap(values, depth = 1) {
  let text = "";
  for (const name in values) {
    const value = values[name];
    if (value !== undefined) text += (text ? "," : "{") + label(name) + typedValue(value, depth);
  }
  return text ? `${text}}` : "{}";
}

const base64 = (bytes) => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength).toString("base64");

function typedValue(value, depth) {
  if (depth > MAX_DEPTH) throw new NotAnItem(`it is nested more than ${MAX_DEPTH} levels deep`);
  switch (typeof value) {
    case "string":
      return `{"S":${quoted(value)}}`;
    case "number":
    case "bigint":
      if (!(value < 1e21 && value > -1e21 && (value > 1e-6 || value < -1e-6 || value === 0))) doubt.raised = true;
      return `{"N":"${numberText(value)}"}`;
    case "boolean":
      return value ? '{"BOOL":true}' : '{"BOOL":false}';
    case "object":
    case "undefined":
      break;
    default:
      throw new NotAnItem(`DynamoDB has no type for a ${typeof value}`);
  }
  if (value === null || value === undefined) return '{"NULL":true}';
  if (Array.isArray(value)) {
    let text = "";
    for (const element of value) text += (text ? "," : "") + typedValue(element, depth + 1);
    return `{"L":[${text}]}`;
  }
  if (Object.getPrototypeOf(value) !== Object.prototype) {
    if (ArrayBuffer.isView(value)) return `{"B":"${base64(value)}"}`;
    if (value instanceof Set) return typedSet([...value]);
    if (value instanceof Map) return typedValue(Object.fromEntries(value), depth);
    if (value instanceof Promise) throw new NotAnItem("it holds a promise; await it");
    if (typeof value.toJSON === "function") return typedValue(value.toJSON(), depth);
  }
  const tag = loneTag(value);
  if (!tag) return `{"M":${typedMap(value, depth + 1)}}`;
  return tag === "$m" ? `{"M":${typedMap(value.$m, depth + 1)}}` : tagged(TAGS.get(tag), value[tag]);
}

function typedSet(members) {
  if (ArrayBuffer.isView(members[0])) return tagged("BS", members.map(base64));
  return tagged(typeof members[0] === "string" ? "SS" : "NS", members);
}

function tagged(kind, body) {
  doubt.raised = true;
  const spelt = (member) => (kind[0] === "N" ? numberText(member?.$n ?? member) : member);
  return JSON.stringify({ [kind]: (Array.isArray(body) ? body.map(spelt) : spelt(body)) ?? null });
}
