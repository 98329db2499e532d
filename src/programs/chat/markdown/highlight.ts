import { createRequire } from "node:module"
import { styled } from "../terminal/layout.js"

interface Highlighter {
  getLanguage(name: string): unknown
  highlight(code: string, options: { language: string; ignoreIllegals: boolean }): { readonly value: string }
}

/** Loads highlight.js on first use. An `import` would bring the browser's global types into the whole project. */
const load = (): Highlighter => createRequire(import.meta.url)("highlight.js/lib/common")

const colours = new Map(
  (
    [
      ["magenta", "keyword selector-tag doctag"],
      ["green", "string regexp addition"],
      ["yellow", "number literal symbol bullet"],
      ["blue", "title section name"],
      ["cyan", "built_in type attr attribute variable"],
      ["red", "deletion"],
      ["dim", "comment quote meta"]
    ] as const
  ).flatMap(([colour, scopes]) => scopes.split(" ").map((scope) => [scope, styled(colour)] as const))
)

const entities: Readonly<Record<string, string>> = { amp: "&", lt: "<", gt: ">", quot: '"', "#x27": "'" }

/** Past this, some grammars take seconds. */
const maxLength = 20_000

/** The code's lines, each with its own colours. The code must be printable. */
export const highlight = (code: string, language = ""): Array<string> => {
  const hljs = language === "" || code.length > maxLength ? undefined : load()
  if (hljs?.getLanguage(language) === undefined) return code.split("\n")
  const scopes: Array<string> = []
  const { value: html } = hljs.highlight(code, { language, ignoreIllegals: true })
  return html
    .replace(/<span class="(?:hljs-)?([^" ]*)[^>]*>|<\/span>|[^<\n]+/g, (piece, scope?: string) => {
      if (scope !== undefined) return (scopes.push(scope), "")
      if (piece === "</span>") return (scopes.pop(), "")
      const text = piece.replace(/&(#?\w+);/g, (entity, name: string) => entities[name] ?? entity)
      return colours.get(scopes.at(-1) ?? "")?.(text) ?? text
    })
    .split("\n")
}
