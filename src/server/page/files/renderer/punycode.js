// Takes the place of the package that markdown-it imports for international host names. A browser encodes
// them itself,
// and a link is safer shown as it was written.

/** @param {string} host */
export const toASCII = (host) => host;
export const toUnicode = toASCII;
