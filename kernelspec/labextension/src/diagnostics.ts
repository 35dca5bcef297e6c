import { StateEffect, StateField, type Extension, type Text } from '@codemirror/state';
import { Decoration, EditorView, ViewPlugin, type DecorationSet } from '@codemirror/view';
import type { ISignal } from '@lumino/signaling';

import type { Diagnostic } from './messages.js';

const CHECK_DELAY_MS = 700;

const setUnderlines = StateEffect.define<DecorationSet>();

const underlines = StateField.define<DecorationSet>({
  create: () => Decoration.none,
  update: (value, transaction) =>
    transaction.effects.find(effect => effect.is(setUnderlines))?.value ?? (transaction.docChanged ? Decoration.none : value),
  provide: field => EditorView.decorations.from(field)
});

/** Returns the editor extension that underlines the errors that `check` finds after each edit. */
export function createDiagnosticsExtension(check: (source: string) => Promise<Diagnostic[]>, executed: ISignal<unknown, void>): Extension {
  const plugin = ViewPlugin.define(view => {
    let timer = 0;
    const scheduleCheck = () => {
      clearTimeout(timer);
      timer = window.setTimeout(() => {
        const { doc } = view.state;
        void check(doc.toString()).then(diagnostics => {
          if (view.state.doc === doc) {
            view.dispatch({ effects: setUnderlines.of(createUnderlines(doc, diagnostics)) });
          }
        });
      }, CHECK_DELAY_MS);
    };
    // Another cell may have declared a missing name.
    const onExecuted = () => view.state.field(underlines).size > 0 && scheduleCheck();
    executed.connect(onExecuted);
    return {
      update: update => update.docChanged && scheduleCheck(),
      destroy: () => {
        clearTimeout(timer);
        executed.disconnect(onExecuted);
      }
    };
  });
  return [underlines, plugin];
}

function createUnderlines(doc: Text, diagnostics: Diagnostic[]): DecorationSet {
  const ranges = diagnostics.flatMap(({ line, column, message }) => {
    const { from, text } = doc.line(Math.max(1, Math.min(line, doc.lines)));
    const prefix = new TextDecoder().decode(new TextEncoder().encode(text).slice(0, Math.max(0, column - 1))); // column counts bytes
    const start = Math.min(prefix.length, text.length - 1);
    const token = /^(?:[\p{L}\d_]+|"[^"]*"|.)/u.exec(text.slice(start))?.[0];
    const mark = Decoration.mark({ class: 'testcell-diagnostic', attributes: { title: message } });
    return token ? [mark.range(from + start, from + start + token.length)] : [];
  });
  return Decoration.set(ranges, true);
}
