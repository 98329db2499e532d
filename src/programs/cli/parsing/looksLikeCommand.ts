/** One plain word is taken for a command's name, though mistyped. Anything else can only be a prompt. */
export const looksLikeCommand = (word: string): boolean => /^[\w-]*$/.test(word)
