import pytest

from citetrace.text.conversation import only_converses


@pytest.mark.parametrize(
    ("frame", "with_a_fact"),
    [
        ("I have passed this to a colleague", "I have passed this to a colleague, who will reply within two days"),
        ("I'm sorry for the delay", "I'm sorry that refunds are not possible"),
        ("I cannot find the 2023 revenue", "I cannot find the revenue, but it fell"),
        ("Sure, I can help with that", "Sure, for headaches take aspirin"),
        ("Feel free to ask", "Feel free to double the dose"),
        ("I hope this helps", "I hope this helps, and the moon is made of cheese"),
        ("I checked the documents for you", "I checked the fee is waived"),
        ("Please contact our support team", "Please contact our support team at help@example.com"),
        ("Das weiß ich leider nicht", "Es tut mir leid, dass die Garantie abgelaufen ist"),
        ("Lo siento, no tengo esa información", "Lo siento, pero el envío cuesta más"),
        ("Je transmets votre demande à un collègue", "Désolé, les retours sont payants"),
        ("抱歉，我不知道", "抱歉，退货需要付费"),
        ("申し訳ありませんが、分かりません", "申し訳ありませんが、返品は有料です"),
    ],
)
def test_conversation_is_no_claim_but_a_fact_inside_it_is(frame, with_a_fact):
    assert (only_converses(frame), only_converses(with_a_fact)) == (True, False)
