#pragma once

#include "chat/dialects/call_syntax.h"
#include "chat/reading/literal_reader.h"

namespace trivet {

/// A call is the tool's name and then an object of arguments, in JSON unless a subclass says otherwise:
///
///     call_open NAME optional_id name_close ARGUMENTS call_close
class NamedCall : public CallSyntax {
 public:
  struct Parts {
    /// If empty, the name ends where the arguments start.
    std::string_view name_close;
    std::string_view optional_id;
    Notation notation;
  };

  NamedCall(const CallFrame& frame, const Parts& parts) : CallSyntax(frame), parts_(parts) {}

  std::string markup() const override { return CallSyntax::markup().append(parts_.optional_id); }
  bool is_at_example(Cursor& in) const override;
  std::unique_ptr<CallParser> parser(const CallContext& context) const override;
  Grammar::Rule grammar(MarkupGrammar& rules, const std::string& name, SchemaCompiler& schema) const override;
  std::string write_call(const std::string& name, const Json& arguments) const override;

 private:
  virtual Grammar::Rule arguments_grammar(MarkupGrammar& /*rules*/, SchemaCompiler& schema) const {
    return schema.arguments();
  }
  virtual std::string write_arguments(const Json& arguments) const { return verbatim_json_text(arguments); }

  Parts parts_;
};

}  // namespace trivet
