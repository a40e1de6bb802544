"""The languages, and the queries that find their definitions, references and imports.

The captures are those of tree-sitter's tags queries: `@name`, beside `@definition.KIND` if it is
being defined and not used. `@import` is any text that names other modules.
"""

import os
from typing import NamedTuple


class Grammar(NamedTuple):
    family: str  # a name refers only to definitions in the same family
    query: str
    entry: str  # the function, in the package `tree_sitter_NAME`, that gives the language
    name: str
    adds_to_own_tags: bool = True


_PYTHON = """
(type_alias_statement left: (type (identifier) @name)) @definition.type
(import_from_statement name: (dotted_name (identifier) @name))
(import_from_statement name: (aliased_import name: (dotted_name (identifier) @name)))
(attribute attribute: (identifier) @name)
(type (identifier) @name)
(class_definition superclasses: (argument_list (identifier) @name))
[(import_statement) (import_from_statement)] @import
"""

# The grammar's own query takes every callback in an object for a definition, and misses JSX.
_JAVASCRIPT = """
(class_declaration name: (_) @name) @definition.class
(class_body (method_definition name: (property_identifier) @name) @definition.method)
(function_declaration name: (_) @name) @definition.function
(generator_function_declaration name: (_) @name) @definition.function
(variable_declarator
  name: (identifier) @name value: [(arrow_function) (function_expression)]) @definition.function
(assignment_expression
  left: (member_expression property: (_) @name)
  right: [(arrow_function) (function_expression)]) @definition.function
(export_statement
  (lexical_declaration (variable_declarator name: (identifier) @name) @definition.constant))
(call_expression function: (identifier) @name)
(new_expression constructor: (identifier) @name)
(member_expression property: (property_identifier) @name)
(import_specifier name: (identifier) @name)
(import_clause (identifier) @name)
(shorthand_property_identifier_pattern) @name
(import_statement source: (_) @import)
(export_statement source: (_) @import)
(call_expression function: (identifier) @callee (#eq? @callee "require") arguments: (_) @import)
"""
_JSX = """
(jsx_opening_element name: (identifier) @name)
(jsx_self_closing_element name: (identifier) @name)
"""
_HERITAGE = "(class_heritage (identifier) @name)"
_TYPESCRIPT = """
(type_alias_declaration name: (_) @name) @definition.type
(enum_declaration name: (_) @name) @definition.type
(internal_module name: (_) @name) @definition.module
(public_field_definition name: (_) @name value: (arrow_function)) @definition.method
(extends_clause value: (identifier) @name)
(type_identifier) @name
"""

# The grammar's own query does not mark constants, variables or the methods of an interface.
_GO = """
(function_declaration name: (_) @name) @definition.function
(method_declaration name: (_) @name) @definition.method
(method_elem name: (_) @name) @definition.method
(type_spec name: (_) @name) @definition.type
(type_alias name: (_) @name) @definition.type
(const_spec name: (identifier) @name) @definition.constant
(var_spec name: (identifier) @name) @definition.constant
(call_expression function: (identifier) @name)
(selector_expression field: (_) @name)
(type_identifier) @name
(import_spec path: (_) @import)
"""

_RUST = """
(function_signature_item name: (_) @name) @definition.method
(const_item name: (_) @name) @definition.constant
(static_item name: (_) @name) @definition.constant
(impl_item type: (_) @name) @definition.impl
(scoped_identifier name: (identifier) @name)
(use_list (identifier) @name)
(type_identifier) @name
(use_declaration argument: (_) @import)
(scoped_identifier path: (identifier) @import)
"""

_JAVA = """
(enum_declaration name: (_) @name) @definition.class
(record_declaration name: (_) @name) @definition.class
(annotation_type_declaration name: (_) @name) @definition.interface
(constructor_declaration name: (_) @name) @definition.method
(method_invocation object: (identifier) @name)
(field_access object: (identifier) @name)
(marker_annotation name: (identifier) @name)
(annotation name: (identifier) @name)
(type_identifier) @name @import
(import_declaration) @import
"""

# The own queries of C and C++ have no references, and take `class X;` for a definition.
_C = """
(function_declarator declarator: (identifier) @name) @definition.function
(struct_specifier name: (type_identifier) @name body: (_)) @definition.class
(union_specifier name: (type_identifier) @name body: (_)) @definition.class
(enum_specifier name: (type_identifier) @name body: (_)) @definition.type
(type_definition declarator: (type_identifier) @name @definition.type)
(type_definition declarator: (pointer_declarator (type_identifier) @name @definition.type))
(preproc_function_def name: (_) @name) @definition.macro
(function_definition body: (_) @body)
(call_expression function: (identifier) @name)
(type_identifier) @name
(preproc_include path: (_) @import)
"""
_CPP = """
(class_specifier name: (type_identifier) @name body: (_)) @definition.class
(alias_declaration name: (_) @name) @definition.type
(function_declarator declarator: (field_identifier) @name) @definition.method
(function_declarator declarator: (qualified_identifier name: [
  (identifier) @name (qualified_identifier name: (identifier) @name)])) @definition.method
(call_expression function: (field_expression field: (field_identifier) @name))
(qualified_identifier name: (identifier) @name)
(template_function name: (identifier) @name)
"""

_BY_SUFFIXES = {
    ".py .pyi": Grammar("python", _PYTHON, "language", "python"),
    ".js .jsx .mjs .cjs": Grammar(
        "js", _JAVASCRIPT + _JSX + _HERITAGE, "language", "javascript", adds_to_own_tags=False
    ),
    ".ts .mts .cts": Grammar("js", _JAVASCRIPT + _TYPESCRIPT, "language_typescript", "typescript"),
    ".tsx": Grammar("js", _JAVASCRIPT + _TYPESCRIPT + _JSX, "language_tsx", "typescript"),
    ".go": Grammar("go", _GO, "language", "go", adds_to_own_tags=False),
    ".rs": Grammar("rust", _RUST, "language", "rust"),
    ".java": Grammar("java", _JAVA, "language", "java"),
    ".c": Grammar("c", _C, "language", "c", adds_to_own_tags=False),
    # A .h file may hold either language, and the grammar of C++ reads both.
    ".h .hh .hpp .hxx .cc .cpp .cxx": Grammar(
        "c", _C + _CPP, "language", "cpp", adds_to_own_tags=False
    ),
}
GRAMMARS = {suffix: g for suffixes, g in _BY_SUFFIXES.items() for suffix in suffixes.split()}


def grammar_of(path: str) -> Grammar | None:
    return GRAMMARS.get(os.path.splitext(path)[1])
