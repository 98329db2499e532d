export const words = (text: string): Array<string> => text.trim().split(/\s+/)
