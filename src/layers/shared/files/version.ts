/** Written out, since a program that bundles Bridle has no `package.json` of Bridle's. A test keeps the two equal. */
export const version: string = "0.2.0"
