/**
 * The globs, in picomatch's syntax, that a typed one may mean. Parentheses and bars are part of a name, as in
 * `app/(shop)`. Brackets are a set of characters, or part of a name, as in `app/[...slug]`.
 */
export const globSpellings = (glob: string): Array<string> => {
  const escaping = (pattern: RegExp): string =>
    glob.replace(pattern, (token) => (token.startsWith("\\") ? token : token.replace(/[[\]()|]/g, "\\$&")))
  // Three dots make no sense as a set, so there the brackets are always part of the name.
  return [...new Set([escaping(/\\.|\[+\.\.\.[\w-]*\]+|[()|]/g), escaping(/\\.|[[\]()|]/g)])]
}
